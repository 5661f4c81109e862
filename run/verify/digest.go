package verify

import (
	"crypto/sha256"
	"fmt"
	"io"
	"os"

	"github.com/errand/errand/run/verify/checkfiles"
	"github.com/errand/errand/run/workspace/changes"
)

// Digest identifies a set of changes by what it leaves in each file.
type Digest [sha256.Size]byte

// DigestOf returns the digest of a set of changes.
func DigestOf(set *changes.Set) Digest { return digestWith(set, nil, "") }

// digestWith identifies the changes with some of them replaced. more stands for anything else that sets a tree apart.
func digestWith(set *changes.Set, overrides checkfiles.Overrides, more string) Digest {
	hash := sha256.New()
	fmt.Fprintf(hash, "%q\n", more)
	for _, file := range set.Files {
		switch content, overridden := overrides[file.Path]; {
		case overridden && content == nil:
		case overridden:
			fmt.Fprintf(hash, "%q %d\n%s", file.Path, len(content), content)
		case file.After == nil:
			fmt.Fprintf(hash, "%q deleted\n", file.Path)
		default:
			fmt.Fprintf(hash, "%q %v %d\n", file.Path, file.After.Mode, file.After.Size)
			_, _ = io.Copy(hash, file.After.Open()) // Content that cannot be read fails when it is applied.
		}
	}
	return Digest(hash.Sum(nil))
}

// digestOfFile is zero for what is not a regular file.
func digestOfFile(path string) Digest {
	if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() {
		return Digest{}
	}
	file, err := os.Open(path)
	if err != nil {
		return Digest{}
	}
	defer file.Close()
	hash := sha256.New()
	_, _ = io.Copy(hash, file) // A file that cannot be read counts as changed.
	return Digest(hash.Sum(nil))
}
