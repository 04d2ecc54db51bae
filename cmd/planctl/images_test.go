package main

import (
	"encoding/json"
	"fmt"
	"sync"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/planctl/planctl/internal/sandbox"
)

// addImage adds one whose servers' builds have that outcome, and lets printImages name it.
func (w *world) addImage(name string, outcome sandbox.BuildOutcome) {
	c := w.cloud.Load()
	id := c.AddImage(name)
	w.images.Store(id, name)
	if outcome == sandbox.Boots {
		return
	}
	var affected sync.Map
	c.Intercept(func(r sandbox.Request) sandbox.Fault {
		var create struct {
			Server struct{ Name, ImageRef string }
		}
		if r.String() == "POST /compute/v2.1/servers" && json.Unmarshal(r.Body, &create) == nil {
			affected.Store(create.Server.Name, create.Server.ImageRef == id)
		}
		return sandbox.Fault{}
	})
	c.SetQuirks(sandbox.Quirks{BuildOutcome: func(server string) sandbox.BuildOutcome {
		if is, _ := affected.Load(server); is == true {
			return outcome
		}
		return sandbox.Boots
	}})
}

// printImages prints each server that has an image which the script has added, and that image.
func (w *world) printImages(ts *testscript.TestScript) {
	for _, server := range w.cloud.Load().Servers() {
		if name, added := w.images.Load(server.ImageID); added {
			fmt.Fprintln(ts.Stdout(), server.Name, name)
		}
	}
	fmt.Fprint(ts.Stdout())
}
