package acp

import (
	"context"
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/errand/errand/persist"
	"github.com/errand/errand/schemas"
)

const sessionUsage = "[info | list | save | rename NAME | resume ID | delete ID]"

// manage is the /session command.
func (s *session) manage(ctx context.Context, words []string) (string, error) {
	verb, name, _ := strings.Cut(strings.Join(words, " "), " ")
	switch verb = strings.ToLower(verb); {
	case name == "" && (verb == "" || verb == "info"):
		return s.info(), nil
	case name == "" && verb == "list":
		return s.listSessions(ctx)
	case name == "" && verb == "save":
		if s.record.inMemory {
			return "", schemas.Setup("store", "this session is kept only in memory").
				Fix("start the server without --no-session, and with a store that it can write")
		}
		if err := s.core.Save(ctx); err != nil {
			return "", err
		}
		return "Saved as " + s.core.Info().ID + ".", nil
	case name != "" && verb == "rename":
		if err := s.core.Rename(ctx, name); err != nil {
			return "", err
		}
		return "This session is now named " + name + ".", nil
	case name != "" && (verb == "resume" || verb == "delete"):
		other, err := s.record.store.Find(ctx, name, s.dir)
		if err != nil {
			return "", err
		}
		if verb == "delete" {
			return s.deleteOther(ctx, other)
		}
		return fmt.Sprintf("A thread stays with its own session. Open that one from the editor's history, or go on with it in a terminal:\n\n%s",
			persist.Fenced("sh", "errand --resume "+other.ID)), nil
	}
	return "", usageError("session", sessionUsage)
}

func (s *session) info() string {
	info := s.core.Info()
	return table([][]string{
		{"id", info.ID}, {"name", info.Name}, {"title", info.Title}, {"workspace", s.cwd},
		{"created", info.Created.Local().Format(time.DateTime)}, {"last active", info.Updated.Local().Format(time.DateTime)},
		{"model", s.applied.model}, {"thinking", info.Thinking}, {"permissions", string(info.Mode)},
		{"messages", fmt.Sprint(info.Messages)},
	})
}

func (s *session) listSessions(ctx context.Context) (string, error) {
	sessions, err := s.record.store.List(ctx, persist.Query{Cwd: s.dir, Limit: pageSize + 1})
	if err != nil {
		return "", err
	}
	rows, more := [][]string{{"ID", "NAME", "LAST ACTIVE", "TITLE"}}, ""
	if len(sessions) > pageSize {
		sessions, more = sessions[:pageSize], "\n\n`errand session list --here` has the older ones."
	}
	for _, session := range sessions {
		rows = append(rows, []string{session.ID, session.Name, session.Updated.Local().Format(time.DateTime), session.Title})
	}
	return table(rows) + more, nil
}

func (s *session) deleteOther(ctx context.Context, other persist.Session) (string, error) {
	if _, err := s.server.session(sdk.SessionId(other.ID)); err == nil {
		return "", schemas.Setup("session_open", "session %s is open in this editor", other.ID).
			Fix("close its thread first, or delete it from the editor's history")
	}
	if err := s.record.store.Delete(ctx, other.ID); err != nil {
		return "", err
	}
	return "Deleted session " + other.ID + ".", nil
}

// table lines up rows of text, which stays text whatever it holds.
func table(rows [][]string) string {
	if len(rows) == 0 {
		return ""
	}
	var text strings.Builder
	columns := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for i, cell := range row {
			row[i] = strings.Join(strings.Fields(cell), " ")
		}
		fmt.Fprintln(columns, strings.Join(row, "\t"))
	}
	columns.Flush()
	return persist.Fenced("", text.String())
}
