package tools

import (
	"bytes"
	"image"
	"image/png"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestReadPages(t *testing.T) {
	b := newBench(t, map[string]string{
		"a.txt": "\uFEFFone\r\ntwo\r\n\xe9", "wide": "\xff\xfeh\x00i\x00", "empty": "",
		"many": strings.Repeat("line\n", 1_000_000), "fat": strings.Repeat(strings.Repeat("é", 500)+"\n", 200),
		"long": strings.Repeat("x", maxLineBytes-10) + madeUpKey + strings.Repeat("y", 3<<20) + "\nend",
	})
	b.givesExactly("read", args{"path": "a.txt"}, "1\tone\n2\ttwo\n3\t\uFFFD")
	b.givesExactly("read", args{"path": "a.txt", "offset": 2, "limit": 1}, "2\ttwo\n[Lines 2-2 of 3. Continue with offset=3.]")
	b.givesExactly("read", args{"path": "wide"}, "1\thi")
	b.gives("read", args{"path": "empty"}, "empty")
	b.gives("read", args{"path": "many", "offset": 5, "limit": 9999}, "2004\tline\n[Lines 5-2004 of 1000000. Continue with offset=2005.]")
	b.gives("read", args{"path": "fat"}, "[Lines 1-49 of 200.")
	b.gives("read", args{"path": "long"}, "x[masked:KE… [cut", "offset=1, limit=1", "2\tend")
	if text := b.gives("read", args{"path": "long", "limit": 1}, "cut -b"); len(text) < maxOutputBytes || len(text) > maxOutputBytes+300 {
		t.Errorf("got %d bytes", len(text))
	}
	b.fails("read", args{"path": "a.txt", "offset": 4}, "has 3 lines")
	b.fails("read", args{"path": "a.tx"}, "did you mean a.txt?")
}

func TestReadSymbol(t *testing.T) {
	b := newBench(t, map[string]string{"a.py": "class A:\n    # why\n    def run(self):\n        pass\n\nclass B:\n    def run(self): ...\n", "a.txt": ""})
	b.givesExactly("read", args{"path": "a.py", "symbol": "A.run"}, "2\t    # why\n3\t    def run(self):\n4\t        pass")
	b.gives("read", args{"path": "a.py", "symbol": "run"}, "3\t", "7\t")
	b.fails("read", args{"path": "a.py", "symbol": "nothing"}, "A, A.run, B, B.run")
	b.fails("read", args{"path": "a.txt", "symbol": "x"}, "Leave it out")
}

func pngOf(t *testing.T, width int) string {
	var data bytes.Buffer
	if err := png.Encode(&data, image.NewGray(image.Rect(0, 0, width, 2))); err != nil {
		t.Fatal(err)
	}
	return data.String()
}

func TestMediaIsJudgedByContent(t *testing.T) {
	noise := make([]byte, 300)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	picture := pngOf(t, 2)
	for name, c := range map[string]struct{ data, kind, says string }{
		"picture.txt": {picture, "image/png", "image/png"},
		"doc":         {"%PDF-1.4\ntrailer\n%%EOF\n", pdfType, pdfType},
		"cut.png":     {picture[:len(picture)-15], "", "damaged"},
		"huge.png":    {pngOf(t, 8001), "", "8001 by 2"},
		"noise.png":   {strings.ReplaceAll(string(noise), "\x00", ""), "", "binary"},
		"cut.pdf":     {"%PDF-1.4\n", "", "damaged"},
		"locked.pdf":  {"%PDF-1.4\n/Encrypt 1 0 R\n%%EOF", "", "encrypted"},
		"text.gif":    {"GIF89a is a format", "", "1\tGIF89a"},
		"sound":       {"RIFF\x00\x00\x00\x00WAVEfmt ", "audio/wav", "binary"},
	} {
		b := newBench(t, map[string]string{name: c.data})
		if media, ok := Sniff(name, []byte(c.data)); media.MIME != c.kind || ok != (c.kind != "") {
			t.Errorf("%s: sniffed %q", name, media.MIME)
		}
		output, err := b.try("read", args{"path": name})
		if b.contains(output.Text, c.says); err != nil || (len(output.Media) == 1) != (c.kind == c.says) {
			t.Errorf("%s: %d media, %v", name, len(output.Media), err)
		}
	}
}
