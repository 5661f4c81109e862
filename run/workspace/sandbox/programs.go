package sandbox

import (
	_ "embed"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/run/workspace/policy"
	"github.com/errand/errand/run/workspace/sandbox/supervisor"
)

//go:embed mktemp.sh
var mktempScript []byte

// useOwnMktemp puts a mktemp that honours TMPDIR first on the PATH. Commands cannot write to its folder,
// or one could put a program there for a check to run.
func (b *Sandbox) useOwnMktemp(request *supervisor.Request) error {
	temp, err := b.TempDir()
	if err != nil {
		return err
	}
	temp = files.Real(temp)
	dir := filepath.Join(temp, ".programs")
	b.mu.Lock()
	defer b.mu.Unlock()
	if err = os.Mkdir(dir, 0o700); err == nil {
		err = os.WriteFile(filepath.Join(dir, "mktemp"), mktempScript, 0o700)
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	request.Env = merge(request.Env, []string{"PATH=" + dir + string(filepath.ListSeparator) + policy.Lookup(request.Env, "PATH")})
	request.Rules.Protected = append(slices.Clip(request.Rules.Protected), dir)
	request.Rules.Pinned = append(slices.Clip(request.Rules.Pinned), temp)
	return nil
}

func findBash(env []string) (string, error) {
	if runtime.GOOS == "windows" {
		return findGitBash(env)
	}
	return findProgram("bash", "", env)
}

// findGitBash passes over the launchers of WSL, which would run a command in Linux, and then looks beside git.
func findGitBash(env []string) (string, error) {
	folders := slices.DeleteFunc(filepath.SplitList(policy.Lookup(env, "PATH")), func(folder string) bool {
		return slices.Contains([]string{"system32", "sysnative", "syswow64", "windowsapps"}, strings.ToLower(filepath.Base(folder)))
	})
	if git, err := findProgram("git", "", env); err == nil { // It is in cmd, bin or mingw64/bin.
		folders = append(folders, filepath.Join(git, "../../bin"), filepath.Join(git, "../../../bin"))
	}
	// The relative entry is skipped, and keeps an empty list from standing for this process's PATH.
	return findProgram("bash", "", []string{"PATH=" + strings.Join(append(folders, "."), string(filepath.ListSeparator))})
}
