// Command release packs built programs into images and archives. It needs no container
// engine and no base image, and the same input always gives the same bytes.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"strings"
)

const homepage = "https://github.com/nodereadinesscontroller/node-readiness-controller"

// programs says where the built programs are: in dir/OS/ARCH/, for each platform OS/ARCH.
type programs struct {
	dir       string
	platforms []string
}

func (p programs) read(platform, name string) (file, error) {
	content, err := os.ReadFile(filepath.Join(p.dir, platform, name))
	if err != nil {
		return file{}, fmt.Errorf("read %s for %s: %w", name, platform, err)
	}
	return file{name: name, mode: 0o755, content: content}, nil
}

func main() {
	log.SetFlags(0)
	if err := run(os.Args[1:], os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(args []string, out io.Writer) error {
	flags := flag.NewFlagSet("release", flag.ContinueOnError)
	dir := flags.String("programs", "", "Folder with OS/ARCH/PROGRAM.")
	platforms := flags.String("platforms", "", "Platforms as OS/ARCH, with spaces between.")
	image := flags.String("image", "",
		"Make this image of the PROGRAMs, and print it with its digest. The first is its entry point.")
	push := flags.Bool("push", false, "Push the image, with the credentials of `docker login`.")
	output := flags.String("output", "", "File for the image, or folder for the plugin.")
	plugin := flags.String("plugin", "", "Write the kubectl plugin's archives and krew manifest for this version.")
	url := flags.String("url", "", "Where the plugin's archives will be served.")
	if err := flags.Parse(args); err != nil {
		return err
	}
	built := programs{dir: *dir, platforms: strings.Fields(*platforms)}
	switch {
	case len(built.platforms) == 0:
		return errors.New("-platforms is empty: name at least one, such as linux/amd64")
	case *image != "" && flags.NArg() > 0:
		return publishImage(built, flags.Args(), *image, *output, *push, out)
	case *plugin != "":
		return writePlugin(built, *plugin, *url, *output)
	}
	return errors.New("pass -image with programs, or -plugin")
}
