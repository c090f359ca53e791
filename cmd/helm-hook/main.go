// Command helm-hook is /helm-hook in the manager's image. The chart's Jobs run it.
package main

import (
	"context"
	"flag"
	"log"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/helmhook"
)

func main() {
	var options helmhook.Options
	options.AddFlags(flag.CommandLine)
	flag.Parse()
	log.SetFlags(0)
	if err := helmhook.Run(context.Background(), options); err != nil {
		log.Fatal(err)
	}
}
