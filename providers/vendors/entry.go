package vendors

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/errand/errand/providers/catalog"
	"github.com/errand/errand/schemas"
)

// retirementNotice is how long before its retirement a model gets a warning.
const retirementNotice = 30 * 24 * time.Hour

// Describe returns the profile with its sizes and prices filled in from the embedded catalogue. It needs no key.
func Describe(profile schemas.Profile) schemas.Profile {
	return DescribeIn(catalog.Embedded(), profile)
}

// DescribeIn is Describe with another catalogue, such as one from catalog.Load.
func DescribeIn(models catalog.Catalog, profile schemas.Profile) schemas.Profile {
	if v, err := vendorOf(&profile); err == nil {
		fill(&profile, v.entry(models, &profile))
	}
	return profile
}

// entry returns what the catalogue knows of the profile's model. It is zero for an unknown one.
func (v *vendor) entry(models catalog.Catalog, profile *schemas.Profile) catalog.Entry {
	maker, id := cmp.Or(v.catalog, v.name), strings.ToLower(profile.Underlying())
	if at := strings.Index(id, "claude-"); at >= 0 && (maker == "anthropic" || maker == "openai") {
		// Clouds and gateways write it as us.anthropic.claude-haiku-4-5-20251001-v1:0 or anthropic/claude-haiku-4.5.
		id, _, _ = strings.Cut(id[at:], ":")
		maker, id = "anthropic", strings.ReplaceAll(strings.TrimSuffix(strings.TrimSuffix(id, "-v1"), "-v2"), ".", "-")
	} else if maker == "openai" {
		id = strings.TrimPrefix(strings.TrimPrefix(id, "openai/"), "azure/")
	}
	entry, _ := models.Find(maker, id)
	if factor := v.priceFactor(profile); factor != 1 {
		for i := range entry.Prices {
			price := &entry.Prices[i]
			for _, rate := range []*float64{price.Input, price.Output, price.CacheRead, price.CacheWrite} {
				if rate != nil {
					*rate *= factor
				}
			}
		}
	}
	return entry
}

// priceFactor is what the clouds charge over Anthropic's own price for keeping requests in one region.
func (v *vendor) priceFactor(profile *schemas.Profile) float64 {
	id := profile.Underlying()
	scope, _, scoped := strings.Cut(id[strings.LastIndex(id, "/")+1:], ".anthropic.")
	switch {
	case v.name == bedrockType && scope == "us-gov":
		return 1.2
	case v.name == bedrockType && scoped && scope != "global",
		v.name == vertexType && profile.Vertex != nil && profile.Vertex.Region != "global":
		return 1.1
	}
	return 1
}

// warningsAbout returns what the user should know of a model before it is asked.
func (v *vendor) warningsAbout(profile *schemas.Profile, entry *catalog.Entry, now time.Time) (warnings []string) {
	if entry.Relative != "" && !priced(profile) {
		warnings = append(warnings,
			fmt.Sprintf("%s is not in errand's catalogue, so it is treated like %s and its price is unknown; errand model update may add it",
				profile.Name(), entry.Relative))
	}
	unnamed := v.name == bedrockType && !strings.Contains(profile.ID, "claude") || profile.BaseModel != ""
	if unnamed && entry.ContextWindow == 0 {
		warnings = append(warnings, fmt.Sprintf("errand cannot tell which model %s is, so it lacks its sizes and prices; "+
			"set the profile's base_model to an id from errand model list", profile.Name()))
	}
	// Clouds and gateways retire models on days of their own.
	ownAPI := profile.BaseURL == "" && !slices.Contains([]string{vertexType, bedrockType}, v.name)
	if ownAPI && entry.RetiredBy(now.Add(retirementNotice)) {
		warnings = append(warnings, retirement(profile, entry, now))
	}
	return warnings
}

func retirement(profile *schemas.Profile, entry *catalog.Entry, now time.Time) string {
	if entry.RetiredBy(now) {
		return fmt.Sprintf("%s was retired by its vendor on %s", profile.Name(), entry.Retires)
	}
	return fmt.Sprintf("%s will be retired by its vendor on %s", profile.Name(), entry.Retires)
}
