package verify

import (
	"fmt"
	"io"
	"slices"

	"github.com/errand/errand/run/internal/lazy"
	"github.com/errand/errand/run/workspace/changes"
	"github.com/errand/errand/run/workspace/secret"
)

// maxSecretScanBytes is the size of the largest file that is searched for secrets.
const maxSecretScanBytes = 64 << 20

// checkSecrets refuses changes that write a known secret's value where it was not, since a patch or a commit would publish it.
// A value that one of the changed files already held has only been moved.
func (c *Checks) checkSecrets(set *changes.Set) error {
	masker := c.Workspace.Masker()
	before := map[string]bool{}
	found := make([][]string, len(set.Files))
	for i, file := range set.Files {
		if !c.Workspace.Hidden(c.Workspace.Abs(file.Path), false) {
			found[i] = secretsIn(masker, file.After)
		}
	}
	if !slices.ContainsFunc(found, func(names []string) bool { return names != nil }) {
		return nil
	}
	for _, file := range set.Files {
		if !c.Workspace.Hidden(c.Workspace.Abs(file.Path), false) {
			for _, name := range secretsIn(masker, file.Before) {
				before[name] = true
			}
		}
	}
	for i, file := range set.Files {
		if at := slices.IndexFunc(found[i], func(name string) bool { return !before[name] }); at >= 0 {
			return reject(prompt("secret", file.Path, found[i][at]), "secret_in_changes",
				fmt.Sprintf("the changes write the value of %s to %s", found[i][at], file.Path),
				"errand undo takes them back; if the file is meant to hold it, have git ignore the file")
		}
	}
	return nil
}

func secretsIn(masker *secret.Masker, image *changes.Image) []string {
	if image == nil || image.Size > maxSecretScanBytes {
		return nil
	}
	content, _ := io.ReadAll(image.Open()) // What cannot be read is in no patch either.
	return masker.Known(content)
}

var ciFile = lazy.Regexp(`(^|/)(\.github/(workflows|actions)/|\.(gitea|forgejo)/workflows/|\.circleci/|\.buildkite/|\.gitlab/ci/|` +
	`(\.gitlab-ci|\.travis|\.drone|\.woodpecker|azure-pipelines|bitbucket-pipelines|cloudbuild|buildspec)\.ya?ml$|Jenkinsfile$)`)

// WarnOfWorkflows points out changes to CI workflows, which run later with the repository's secrets and no sandbox.
func (r *Rules) WarnOfWorkflows(set *changes.Set) {
	if paths := slices.DeleteFunc(pathsOf(set.Files), func(path string) bool { return !ciFile().MatchString(path) }); len(paths) > 0 {
		r.warn("the changes touch CI workflows, so read them before they run: " + listOf(paths))
	}
}
