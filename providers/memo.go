package providers

import (
	"bytes"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"weak"
)

// Memo keeps one value for each message for as long as the message lives, so that a step costs
// only what is new in it. A value must not point to its message. The zero Memo is ready to use.
type Memo[V any] struct {
	values sync.Map
}

// Load returns the message's value, if it has one.
func (m *Memo[V]) Load(message *Message) (V, bool) {
	stored, _ := m.values.Load(weak.Make(message))
	value, ok := stored.(V)
	return value, ok
}

// Store sets the message's value.
func (m *Memo[V]) Store(message *Message, value V) {
	key := weak.Make(message)
	if _, known := m.values.Swap(key, value); !known {
		runtime.AddCleanup(message, m.values.Delete, any(key))
	}
}

// Get returns the message's value, which it computes on first use.
func (m *Memo[V]) Get(message *Message, compute func(*Message) V) V {
	value, ok := m.Load(message)
	if !ok {
		value = compute(message)
		m.Store(message, value)
	}
	return value
}

// ToolMemo keeps a value for the latest list of tools. The zero ToolMemo is ready to use.
type ToolMemo[V any] struct {
	latest atomic.Pointer[toolValue[V]]
}

type toolValue[V any] struct {
	tools []Tool
	value V
}

// Get returns the value for tools, which it computes unless they equal the latest list.
func (m *ToolMemo[V]) Get(tools []Tool, compute func([]Tool) V) V {
	latest := m.latest.Load()
	if latest == nil || !slices.EqualFunc(latest.tools, tools, sameTool) {
		latest = &toolValue[V]{slices.Clone(tools), compute(tools)}
		m.latest.Store(latest)
	}
	return latest.value
}

func sameTool(a, b Tool) bool {
	return a.Name == b.Name && a.Description == b.Description && bytes.Equal(a.Schema, b.Schema)
}
