package vendors

import (
	"cmp"

	"github.com/errand/errand/schemas"
)

// Check applies the rules that span a profile's keys. It needs no key.
func Check(profile schemas.Profile) error {
	bad := func(problem, fix string) error {
		return schemas.Setup("bad_config", "model %s: %s", cmp.Or(profile.Ref, profile.Name()), problem).Fix("%s", fix)
	}
	if problem, fix := cloudProblem(&profile); problem != "" {
		return bad(problem, fix)
	}
	switch oauth := profile.AuthMethod == "oauth"; {
	case profile.APIKeyCommand != "" && (oauth || profile.APIKeyEnv != ""):
		return bad("api_key_command cannot be used with api_key_env or auth_method oauth", "keep one source of the key")
	case oauth && profile.Type != "anthropic" && profile.Type != "responses":
		return bad("auth_method oauth is only for the types anthropic and responses", "change the type, or use a key")
	case profile.ToolCallFormat != "" && profile.SupportsToolCalling != nil && *profile.SupportsToolCalling:
		return bad("tool_call_format is for a model without tool calling", "remove it, or set supports_tool_calling: false")
	}
	seen := map[schemas.Scalar]bool{}
	for _, value := range profile.ThinkingValues {
		if seen[value.Value] {
			return bad("thinkingValues lists "+string(value.Value)+" twice", "keep one of them")
		}
		seen[value.Value] = true
	}
	return nil
}

func cloudProblem(profile *schemas.Profile) (problem, fix string) {
	switch vertex := profile.Type == vertexType; {
	case vertex && profile.Vertex != nil && (profile.Vertex.ProjectID == "" || profile.Vertex.Region == ""):
		return "anthropic_vertex needs vertex.project_id and vertex.region", "give both"
	case vertex && profile.BaseURL+profile.APIKeyEnv+profile.APIKeyCommand+profile.AuthMethod != "":
		return "anthropic_vertex takes no base_url, api_key_env, " +
			"api_key_command or auth_method", "remove them: Vertex AI uses Google's default credentials"
	case vertex && profile.Vertex != nil && !isRegion(profile.Vertex.Region):
		return "vertex.region is not the name of a region", "use global, us, eu or a region such as us-east5"
	case !vertex && profile.Vertex != nil:
		return "vertex is only for the type anthropic_vertex", "remove the vertex block, or change the type"
	case profile.Type != bedrockType && profile.Bedrock != nil:
		return "bedrock is only for the type anthropic_bedrock", "remove the bedrock block, or change the type"
	}
	return "", ""
}
