package tools

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/aymanbagabas/go-udiff"

	"github.com/errand/errand/run/internal/text"
	"github.com/errand/errand/run/loop"
	"github.com/errand/errand/schemas"
)

const (
	mergeTimeout   = 2 * time.Minute
	maxMergedBytes = 1 << 20
	maxDiffBytes   = 8000
	elision        = "... existing code ..."
)

type fastEditArguments struct {
	Path         string `json:"path"`
	Instructions string `json:"instructions"`
	CodeEdit     string `json:"code_edit"`
}

// FastEdit returns the fast_edit tool, which has Morph merge a sketch of an edit into a file.
func (s *Set) FastEdit(settings schemas.FastEdit) *loop.Tool {
	s.masker.Add(settings.APIKey)
	return Define("fast_edit", loop.Edit, func(ctx context.Context, args fastEditArguments) (loop.Output, error) {
		d, err := s.loadFresh(ctx, args.Path)
		if err != nil {
			return loop.Output{}, err
		}
		if err := s.editable(ctx, d); err != nil {
			return loop.Output{}, err
		}
		shown := s.show(strings.ReplaceAll(d.Text, "\r\n", "\n"))
		merged, err := s.merge(ctx, settings, shown, args)
		if err != nil {
			return loop.Output{}, fmt.Errorf("%w. Nothing was written; use text_edit", err)
		}
		updated, err := s.rewrite(d, merged)
		if err != nil {
			return loop.Output{}, err
		}
		if now, err := s.w.ReadFile(ctx, d.abs, maxFileBytes); err != nil || !bytes.Equal(now, d.data) {
			return loop.Output{}, cmp.Or(err, errStale(d))
		}
		diff := strings.TrimSuffix(udiff.Unified(d.name, d.name, shown, s.show(merged)), "\n")
		return s.save(ctx, d, updated, fmt.Sprintf("Edited %s. Check that this is what you meant:\n%s", d.name, text.Clip(diff, maxDiffBytes)))
	})
}

// merge returns the whole new text of a file whose secrets are masked.
func (s *Set) merge(ctx context.Context, settings schemas.FastEdit, code string, args fastEditArguments) (string, error) {
	switch {
	case len(code) > maxMergedBytes:
		return "", errors.New("the file is larger than 1 MiB")
	case strings.TrimSpace(args.CodeEdit) == "":
		return "", errors.New("code_edit is empty")
	case settings.APIKey == "" && settings.BaseURL == "":
		return "", errors.New("there is no key for Morph (MORPH_API_KEY)")
	}
	api := service{
		name: "Morph", url: endpoint(cmp.Or(settings.BaseURL, "https://api.morphllm.com/v1"), "/chat/completions"),
		header: http.Header{"Authorization": {"Bearer " + settings.APIKey}}, timeout: mergeTimeout,
	}
	prompt := fmt.Sprintf("<instruction>%s</instruction>\n<code>%s</code>\n<update>%s</update>",
		s.masker.Mask(args.Instructions), code, s.masker.Mask(args.CodeEdit))
	var reply struct {
		Choices []struct {
			Message      struct{ Content string }
			FinishReason string `json:"finish_reason"`
		}
	}
	request := map[string]any{"model": cmp.Or(settings.Model, "auto"), "messages": []map[string]string{{"role": "user", "content": prompt}}}
	if err := s.call(ctx, api, request, &reply); err != nil {
		return "", err
	}
	if len(reply.Choices) == 0 || reply.Choices[0].FinishReason != "stop" {
		return "", errors.New("the merged file was cut off")
	}
	merged := reply.Choices[0].Message.Content
	switch {
	case strings.TrimSpace(merged) == "":
		return "", errors.New("the merged file is empty")
	case strings.Count(merged, elision) > strings.Count(code, elision):
		return "", errors.New("the merged file has an \"existing code\" comment in place of code")
	case strings.HasSuffix(code, "\n") && !strings.HasSuffix(merged, "\n"):
		merged += "\n"
	}
	return merged, nil
}
