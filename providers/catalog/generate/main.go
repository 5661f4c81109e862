// Command generate builds the embedded catalogue from the files that sources.py writes. Start it with go generate.
package main

import (
	"errors"
	"log"
	"os"
	"time"

	"github.com/errand/errand/providers/catalog"
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: generate LITELLM_JSON GENAI_PRICES_JSON")
	}
	liteLLM, liteLLMErr := os.ReadFile(os.Args[1])
	prices, pricesErr := os.ReadFile(os.Args[2])
	if err := errors.Join(liteLLMErr, pricesErr); err != nil {
		log.Fatal(err)
	}
	table, err := catalog.Build(liteLLM, prices, time.Now())
	if err == nil {
		err = os.WriteFile(catalog.FileName, []byte(table), 0o644)
	}
	if err != nil {
		log.Fatal(err)
	}
}
