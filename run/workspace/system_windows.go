package workspace

import (
	"io/fs"
	"os"
)

const onlyFolder = 0

func changeTime(info fs.FileInfo) int64 { return info.ModTime().UnixNano() }

// replaceable is false because a rename would drop the file's access list.
func replaceable(fs.FileInfo) bool { return false }

func copyOwner(*os.File, fs.FileInfo) error { return nil }

// readReady is never needed here: pipes have no deadlines, so a read ends only at the end of the pipe.
func readReady(*os.File, []byte) int { return 0 }
