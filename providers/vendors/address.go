package vendors

import (
	"cmp"
	"net/netip"
	"net/url"
	"strings"

	"github.com/errand/errand/schemas"
)

// withBaseURL gives a profile without a base URL the one in its vendor's variable, and returns that variable's name.
// An account's token is for the vendor alone, so a profile that uses one stays as it is.
func withBaseURL(profile *schemas.Profile, getenv func(string) string) (variable string) {
	if v, err := find(profile.Type); err == nil && profile.BaseURL == "" && profile.AuthMethod != "oauth" {
		variable, profile.BaseURL = firstSet(v.baseURLVariables, getenv)
	}
	return variable
}

// withVertexPlace gives a profile without a vertex block the project and region in the variables of Anthropic's SDK.
func withVertexPlace(profile *schemas.Profile, getenv func(string) string) error {
	if profile.Type != vertexType || profile.Vertex != nil {
		return nil
	}
	_, project := firstSet([]string{"ANTHROPIC_VERTEX_PROJECT_ID"}, getenv)
	_, region := firstSet([]string{"CLOUD_ML_REGION"}, getenv)
	if project == "" || region == "" || !isRegion(region) {
		return schemas.Setup("bad_config", "%s needs a project, and the name of a region", profile.Name()).
			Fix("set ANTHROPIC_VERTEX_PROJECT_ID and CLOUD_ML_REGION, or the profile's vertex.project_id and vertex.region")
	}
	profile.Vertex = &schemas.Vertex{ProjectID: project, Region: region}
	return nil
}

// address returns the URL that the format's paths are added to. The region is Bedrock's.
func (v *vendor) address(profile *schemas.Profile, options *Options, variable, region string) (*url.URL, error) {
	base, err := v.baseURLOf(profile, options, region)
	if err != nil {
		return nil, err
	}
	address, err := url.Parse(base)
	if err != nil || address.Hostname() == "" || address.Scheme != "http" && address.Scheme != "https" {
		return nil, schemas.Setup("bad_config", "%s is not an http or https URL", cmp.Or(variable, "the base URL of "+profile.Name())).
			Fix("write it like http://localhost:8080/v1")
	}
	if password, ok := address.User.Password(); ok {
		options.OnSecret(password)
	}
	for name, values := range address.Query() {
		if isSecretName(name) {
			options.OnSecret(values[0])
		}
	}
	// Messages and Gemini add their own version, so one in the URL can only be a mistake.
	address.Path = strings.TrimSuffix(address.Path, "/")
	switch {
	case v.format == messagesFormat:
		address.Path = strings.TrimSuffix(address.Path, "/v1")
	case v.format == geminiFormat:
		address.Path = strings.TrimSuffix(address.Path, "/v1beta")
	case v.name == azureType:
		completeAzure(address, options.Getenv("OPENAI_API_VERSION"))
	case v.name == "ollama" && address.Path == "":
		address.Path = "/v1"
	}
	return address, nil
}

func (v *vendor) baseURLOf(profile *schemas.Profile, options *Options, region string) (string, error) {
	switch {
	case profile.BaseURL != "":
		return profile.BaseURL, nil
	case v.name == vertexType:
		return vertexURL(profile.Vertex), nil
	case v.name == bedrockType:
		return "https://bedrock-runtime." + region + ".amazonaws.com", nil
	case v.name == azureType:
		return "", schemas.Setup("bad_config", "%s needs the address of a resource", profile.Name()).
			Fix("set %s or the profile's base_url, such as https://NAME.openai.azure.com", v.baseURLVariables[0])
	case !strings.Contains(v.baseURL, accountMarker):
		return v.baseURL, nil
	}
	account := options.Getenv(accountSetting)
	if account == "" {
		return "", schemas.Setup("bad_config", "%s needs the id of an account", profile.Name()).Fix("set %s", accountSetting)
	}
	return strings.Replace(v.baseURL, accountMarker, url.PathEscape(account), 1), nil
}

func vertexURL(vertex *schemas.Vertex) string {
	host := vertex.Region + "-aiplatform.googleapis.com"
	switch vertex.Region {
	case "global":
		host = "aiplatform.googleapis.com"
	case "us", "eu":
		host = "aiplatform." + vertex.Region + ".rep.googleapis.com"
	}
	return "https://" + host + "/v1/projects/" + url.PathEscape(vertex.ProjectID) +
		"/locations/" + vertex.Region + "/publishers/anthropic/models"
}

// completeAzure turns a resource's address, or the target URI that the portal shows, into that of
// its v1 API. With an API version in the query or in version, it is that of the dated API.
func completeAzure(address *url.URL, version string) {
	root, rest, _ := strings.Cut(address.Path+"/", "/openai/")
	address.Path = strings.TrimSuffix(root, "/") + "/openai"
	query := address.Query()
	version = cmp.Or(query.Get("api-version"), version)
	if version == "" || version == "preview" || version == "v1" || strings.HasPrefix(rest, "v1/") {
		address.Path += "/v1"
		return
	}
	query.Set("api-version", version)
	address.RawQuery = query.Encode()
}

// local reports whether a host is this machine or on a private network, where servers often have no key.
func local(host string) bool {
	if ip, err := netip.ParseAddr(host); err == nil {
		return ip.IsLoopback() || ip.IsPrivate() || ip.IsUnspecified()
	}
	switch host[strings.LastIndex(host, ".")+1:] {
	case host, "localhost", "local", "internal", "lan":
		return true
	}
	return false
}
