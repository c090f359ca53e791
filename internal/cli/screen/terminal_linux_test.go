package screen

import (
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

func TestColourOnlyOnATerminalThatWantsIt(t *testing.T) {
	terminal, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		t.Skipf("no pseudo-terminal: %v", err)
	}
	defer terminal.Close()
	if err := unix.IoctlSetWinsize(int(terminal.Fd()), unix.TIOCSWINSZ, &unix.Winsize{Col: 80, Row: 24}); err != nil {
		t.Fatal(err)
	}
	file, err := os.Create(t.TempDir() + "/out")
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	t.Setenv("COLUMNS", "")
	for name, tc := range map[string]struct {
		out           *os.File
		term, noColor string
		colour        bool
		width         int
	}{
		"a terminal": {terminal, "xterm", "", true, 80}, "NO_COLOR": {terminal, "xterm", "1", false, 80},
		"a dumb terminal": {terminal, "dumb", "", false, 80}, "a file": {file, "xterm", "", false, 0},
	} {
		t.Setenv("TERM", tc.term)
		t.Setenv("NO_COLOR", tc.noColor)
		if page := NewPage(tc.out); page.colour != tc.colour || page.width != tc.width {
			t.Errorf("%s: got colour %v and width %d", name, page.colour, page.width)
		}
	}
}
