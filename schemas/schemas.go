// Package schemas holds errand's public formats: their Go types, their JSON Schemas (2020-12), and
// the validator for those and for any other schema. The JSON files are generated from the types:
//
//	go test ./schemas -update
package schemas

import (
	"embed"
	"strings"
	"sync"
)

//go:embed *.schema.json
var files embed.FS

const suffix = ".schema.json"

// Names lists the committed schemas.
func Names() []string {
	entries, _ := files.ReadDir(".")
	var names []string
	for _, entry := range entries {
		names = append(names, strings.TrimSuffix(entry.Name(), suffix))
	}
	return names
}

// Source returns the committed schema of that name, or nil.
func Source(name string) []byte {
	source, _ := files.ReadFile(name + suffix)
	return source
}

// Committed returns a function that compiles the committed schema of that name on its first call.
func Committed(name string) func() *Validator {
	return sync.OnceValue(func() *Validator {
		validator, err := Compile(Source(name))
		if err != nil {
			panic("schemas: " + name + ": " + err.Error())
		}
		return validator
	})
}
