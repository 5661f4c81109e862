//go:build ignore

// This program packs some of chroma's grammars, and their licence, into grammars.zip.
package main

import (
	"archive/zip"
	"bytes"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

const languages = `bash c c# c++ cmake css dart diff docker elixir graphql groovy haskell hcl html ini java javascript json kotlin
	lua makefile nix objective-c ocaml perl php powershell protocol_buffer python r react ruby rust scala scss sql swift
	terraform toml typescript vue xml yaml zig`

func main() {
	module := strings.TrimSpace(string(must(exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/alecthomas/chroma/v2").Output())))
	paths := []string{filepath.Join(module, "COPYING")}
	for language := range strings.FieldsSeq(languages) {
		paths = append(paths, filepath.Join(module, "lexers", "embedded", language+".xml"))
	}
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	for _, path := range paths {
		must(must(archive.Create(strings.ReplaceAll(filepath.Base(path), "#", "sharp"))).Write(must(os.ReadFile(path))))
	}
	must(0, archive.Close())
	must(0, os.WriteFile("grammars.zip", packed.Bytes(), 0o644))
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
