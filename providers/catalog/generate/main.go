// Command generate prints errand's catalogue of models, from the data of charm.land/catwalk.
// It is a module of its own so that errand does not depend on catwalk.
package main

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"charm.land/catwalk/pkg/catwalk"
	"charm.land/catwalk/pkg/embedded"
)

func main() {
	vendors := []string{"anthropic", "openai", "gemini", "groq", "cerebras", "openrouter", "zai", "xai", "deepseek"}
	dated := regexp.MustCompile(`-20\d{6}$`)
	rows := map[string]string{}
	for _, provider := range embedded.GetAll() {
		if !slices.Contains(vendors, string(provider.ID)) {
			continue
		}
		for _, model := range provider.Models {
			name := string(provider.ID) + "/" + dated.ReplaceAllString(model.ID, "")
			rows[name] = row(model)
		}
	}
	fmt.Println("# Generated from charm.land/catwalk (MIT licence, copyright Charmbracelet, Inc.). DO NOT EDIT.")
	fmt.Println("# model, window, output limit, US dollars a million for input, output, cache read and cache write, reasons, takes media, levels")
	for _, name := range slices.Sorted(maps.Keys(rows)) {
		fmt.Printf("%s\t%s\n", name, rows[name])
	}
}

func row(model catwalk.Model) string {
	// catwalk's two cache prices mean different things by vendor. A read always costs less than
	// plain input and a write more, and a write is only ever in the first field.
	var read, write float64
	for _, price := range []float64{model.CostPer1MInCached, model.CostPer1MOutCached} {
		if price > 0 && price < model.CostPer1MIn && (read == 0 || price < read) {
			read = price
		}
	}
	if model.CostPer1MInCached > model.CostPer1MIn {
		write = model.CostPer1MInCached
	}
	input, output := price(model.CostPer1MIn), price(model.CostPer1MOut)
	if strings.HasSuffix(model.ID, ":free") {
		input, output = "0", "0"
	}
	return fmt.Sprintf("%d\t%d\t%s\t%s\t%s\t%s\t%t\t%t\t%s", model.ContextWindow, model.DefaultMaxTokens,
		input, output, price(read), price(write), model.CanReason, model.SupportsImages, strings.Join(model.ReasoningLevels, ","))
}

// price writes 0 as unknown, which is what catwalk means by it.
func price(dollars float64) string {
	if dollars <= 0 {
		return "-"
	}
	return strconv.FormatFloat(dollars, 'f', -1, 32)
}
