package auth

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"

	"github.com/errand/errand/providers"
	"github.com/errand/errand/providers/wire"
	"github.com/errand/errand/schemas"
)

// AWSHint says how to fix AWS's credentials.
const AWSHint = "set AWS_BEARER_TOKEN_BEDROCK, " +
	"or give AWS's credential chain an identity that may call bedrock:InvokeModelWithResponseStream"

// AWS is a region, and the credentials that AWS's usual chain finds.
type AWS struct {
	Region      string
	credentials aws.CredentialsProvider
	options     Options
}

// LoadAWS reads AWS's variables and shared files. It uses no network: credentials are fetched when a request is signed.
func LoadAWS(settings schemas.Bedrock, options Options) (*AWS, error) {
	// The library reads only the process's variables, and those of --env-file are not among them.
	sources := []func(*config.LoadOptions) error{
		config.WithRegion(cmp.Or(settings.Region, options.getenv("AWS_REGION"), options.getenv("AWS_DEFAULT_REGION"))),
		config.WithSharedConfigProfile(cmp.Or(settings.Profile, options.getenv("AWS_PROFILE"))),
	}
	if path := options.getenv("AWS_CONFIG_FILE"); path != "" {
		sources = append(sources, config.WithSharedConfigFiles([]string{path}))
	}
	if path := options.getenv("AWS_SHARED_CREDENTIALS_FILE"); path != "" {
		sources = append(sources, config.WithSharedCredentialsFiles([]string{path}))
	}
	id, secret := options.getenv("AWS_ACCESS_KEY_ID"), options.getenv("AWS_SECRET_ACCESS_KEY")
	if id != "" && secret != "" && settings.Profile == "" {
		sources = append(sources,
			config.WithCredentialsProvider(credentials.NewStaticCredentialsProvider(id, secret, options.getenv("AWS_SESSION_TOKEN"))))
	}
	loaded, err := config.LoadDefaultConfig(context.Background(), sources...)
	if err != nil {
		return nil, schemas.Setup("auth", "cannot read AWS's settings: %v", err).Fix("check bedrock.profile, AWS_PROFILE and the files in ~/.aws")
	}
	return &AWS{Region: loaded.Region, credentials: loaded.Credentials, options: options}, nil
}

// Sign is an Endpoint's Sign for Amazon Bedrock.
func (a *AWS) Sign(request *http.Request, body wire.Body) error {
	ctx, cancel := context.WithTimeout(request.Context(), tokenTimeout)
	defer cancel()
	found, err := a.credentials.Retrieve(ctx)
	if err != nil {
		return &providers.Error{Failure: providers.Auth, Message: "cannot get credentials from AWS: " + err.Error(), Hint: AWSHint}
	}
	a.options.reportSecrets(found.SecretAccessKey, found.SessionToken)
	hash := sha256.New()
	for _, piece := range body {
		hash.Write(piece)
	}
	return v4.NewSigner().SignHTTP(ctx, found, request, hex.EncodeToString(hash.Sum(nil)), "bedrock", a.Region, time.Now())
}
