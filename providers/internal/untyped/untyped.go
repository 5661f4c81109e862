// Package untyped reads JSON that was decoded without a Go type.
package untyped

// List returns the items of type V in a list, or a lone value of that type as a list.
func List[V any](value any) (items []V) {
	list, ok := value.([]any)
	if !ok {
		list = []any{value}
	}
	for _, item := range list {
		if typed, ok := item.(V); ok {
			items = append(items, typed)
		}
	}
	return items
}
