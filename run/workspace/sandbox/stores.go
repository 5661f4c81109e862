package sandbox

import (
	"cmp"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/run/workspace/policy"
	"github.com/errand/errand/run/workspace/sandbox/gocache"
)

const maxSettingsBytes = 1 << 20

// goSetting returns a value as go env does, but for its default.
func (b *Sandbox) goSetting(name string) string {
	config := b.inHome("XDG_CONFIG_HOME", ".config")
	if runtime.GOOS == "darwin" {
		config = filepath.Join(b.policy.Home, "Library/Application Support")
	}
	file := cmp.Or(b.policy.Env.Get("GOENV"), filepath.Join(config, "go/env"))
	return cmp.Or(b.policy.Env.Get(name), policy.Lookup(strings.Split(files.ReadText(file, maxSettingsBytes), "\n"), name))
}

func (b *Sandbox) goCache() string {
	return cmp.Or(b.goSetting("GOCACHE"), filepath.Join(b.usersCache(), "go-build"))
}

func (b *Sandbox) goModules() string {
	first, _, _ := strings.Cut(b.goSetting("GOPATH"), string(os.PathListSeparator))
	return cmp.Or(b.goSetting("GOMODCACHE"), filepath.Join(cmp.Or(first, filepath.Join(b.policy.Home, "go")), "pkg/mod"))
}

// goCacheProgram returns errand's own binary, unless the user has no cache to read or the model could replace the binary.
func (b *Sandbox) goCacheProgram() string {
	self, err := os.Executable()
	if err != nil || !files.IsDir(b.goCache()) {
		return ""
	}
	p := b.policy
	self = files.Real(self)
	if !files.Exists(self) || strings.Contains(self, `"`) || append(p.ResolveAll([]string{p.Dir, p.Original}), p.Writable...).Hold(self) {
		return ""
	}
	return self
}

func (b *Sandbox) goEnv() []string {
	env := b.inCache("GOCACHE=go-build")
	if program := b.goCacheProgram(); program != "" {
		env = append(env, `GOCACHEPROG="`+program+`" `+gocache.Argument, "ERRAND_GOCACHE="+files.Real(b.goCache()))
	}
	if !b.fetches() {
		return env
	}
	if b.uses("go.mod", "go.work") {
		b.mirror(filepath.Join(b.goModules(), "cache/download"), "go/pkg/mod/cache/download", func(name string) treatment {
			return linkedIf(!strings.HasSuffix(name, "lock") && name != "list" && name != "sumdb")
		})
	}
	return append(env, b.inCache("GOPATH=go GOMODCACHE=go/pkg/mod")...)
}

func (b *Sandbox) cargoEnv() []string {
	if !b.fetches() {
		return nil
	}
	home := b.inHome("CARGO_HOME", ".cargo")
	b.mirror(home, "cargo", func(name string) treatment { return linkedIf(name == "config.toml" || name == "config") })
	if b.uses("Cargo.toml") {
		b.mirror(filepath.Join(home, "registry/cache"), "cargo/registry/cache", func(string) treatment { return linked })
		b.mirror(filepath.Join(home, "registry/index"), "cargo/registry/index", func(name string) treatment {
			if name == ".git" {
				return skipped
			}
			return copied
		})
	}
	return b.inCache("CARGO_HOME=cargo")
}

func (b *Sandbox) ccache() string {
	if dir := b.inHome("CCACHE_DIR", ".ccache"); files.IsDir(dir) || b.policy.Env.Get("CCACHE_DIR") != "" {
		return dir
	}
	return filepath.Join(b.usersCache(), "ccache")
}

func (b *Sandbox) ccacheEnv() []string {
	if files.IsDir(b.ccache()) && b.uses("CMakeLists.txt", "Makefile", "meson.build", "configure", "configure.ac", "build.ninja") {
		b.mirror(b.ccache(), "ccache", func(name string) treatment {
			// The rest are its own books. Folders have one digit for a name, and entries a long hash.
			return linkedIf(len(name) == 1 || len(name) > 24 && !strings.Contains(name, ".") || name == "ccache.conf")
		})
	}
	return b.inCache("CCACHE_DIR=ccache CCACHE_TEMPDIR=ccache/tmp")
}
