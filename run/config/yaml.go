package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"

	"github.com/errand/errand/run/internal/yamlparse"
	"github.com/errand/errand/schemas"
)

// maxValues is how many values a YAML file may hold once its aliases are written out.
const maxValues = 100_000

// Document is a parsed YAML file, which can say on what line a value stands.
type Document struct {
	Name string
	// Value holds only what JSON can: maps, lists, strings, numbers, booleans and nil.
	Value any
	root  ast.Node
}

// ParseYAML reads one YAML (or JSON) document. A key with no value counts as absent.
func ParseYAML(name string, text []byte) (*Document, error) {
	document := &Document{Name: name, Value: map[string]any{}}
	file, err := yamlparse.Parse(text)
	if err != nil {
		return nil, document.syntaxError(err)
	}
	for _, part := range file.Docs {
		if part.Body == nil || part.Body.Type() == ast.DirectiveType {
			continue
		}
		if document.root != nil {
			return nil, fmt.Errorf("%s:%d: a second YAML document starts here, and only one is read", name, part.Body.GetToken().Position.Line)
		}
		document.root = part.Body
	}
	if document.root == nil {
		return document, nil
	}
	// To YAML, the ! of a negated shell command is a tag, which would be dropped without a word.
	for _, tag := range ast.Filter(ast.TagType, document.root) {
		if mark := tag.GetToken(); !strings.HasPrefix(mark.Value, "!!") {
			return nil, fmt.Errorf("%s:%d: a value that starts with ! must be in quotes", name, mark.Position.Line)
		}
	}
	counter := valueCounter{anchors: map[string]int{}}
	if ast.Walk(&counter, document.root); counter.values > maxValues {
		return nil, fmt.Errorf("%s: more than %d values once its aliases are written out", name, maxValues)
	}
	keepNumbers(document.root)
	var value any
	if err := yaml.NodeToValue(document.root, &value); err != nil {
		return nil, document.syntaxError(err)
	}
	document.Value = plain(value)
	return document, nil
}

// valueCounter counts values as they will be once aliases are written out, without doing that.
type valueCounter struct {
	anchors map[string]int
	values  int
}

func (c *valueCounter) Visit(node ast.Node) ast.Visitor {
	if c.values > maxValues {
		return nil
	}
	switch node := node.(type) {
	case *ast.AnchorNode:
		before := c.values
		ast.Walk(c, node.Value)
		c.anchors[node.Name.GetToken().Value] = c.values - before
		return nil
	case *ast.AliasNode:
		c.values += c.anchors[node.Value.GetToken().Value]
		return nil
	}
	c.values++
	return c
}

func (d *Document) syntaxError(err error) error {
	if failure, ok := errors.AsType[yaml.Error](err); ok && failure.GetToken() != nil {
		message := failure.GetMessage()
		if strings.Contains(message, "not allowed in this context") {
			message += "; check the indentation, and put quotes around a value that holds a colon or starts with a bracket"
		}
		return fmt.Errorf("%s:%d: %s", d.Name, failure.GetToken().Position.Line, message)
	}
	return fmt.Errorf("%s: %w", d.Name, err)
}

// plain copies a value, so that no two places share what an alias named.
func plain(value any) any {
	switch value := value.(type) {
	case map[string]any:
		copied := make(map[string]any, len(value))
		for key, child := range value {
			if child != nil {
				copied[key] = plain(child)
			}
		}
		return copied
	case []any:
		copied := make([]any, len(value))
		for i, child := range value {
			copied[i] = plain(child)
		}
		return copied
	case nil, string, bool, int, int64, uint64, float64:
		return value
	}
	return fmt.Sprint(value)
}

// Check validates the document, and gives the line of each problem.
func (d *Document) Check(validator *schemas.Validator) error {
	err := validator.Check(d.Value)
	problems, ok := errors.AsType[schemas.Problems](err)
	if !ok {
		return err
	}
	var lines []string
	for _, problem := range problems[:min(len(problems), 10)] {
		lines = append(lines, d.At(problem.Path...)+": "+problem.String())
	}
	return errors.New(strings.Join(lines, "\n"))
}

// Decode validates the document and stores it in the struct that into points to.
func (d *Document) Decode(validator *schemas.Validator, into any) error {
	if err := d.Check(validator); err != nil {
		return err
	}
	if err := convert(d.Value, into); err != nil {
		return fmt.Errorf("%s: %w", d.Name, err)
	}
	return nil
}

func convert(value, into any) error {
	text, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, into)
}

// At returns FILE:LINE for the value at path, or for the nearest thing to it that is written there.
func (d *Document) At(path ...string) string {
	line := 1
	for node := d.root; node != nil && len(path) > 0; path = path[1:] {
		var mark ast.Node
		mark, node = child(node, path[0])
		if mark != nil {
			line = mark.GetToken().Position.Line
		}
	}
	return d.Name + ":" + strconv.Itoa(line)
}

func child(node ast.Node, key string) (mark, value ast.Node) {
	switch node := node.(type) {
	case *ast.AnchorNode:
		return child(node.Value, key)
	case *ast.MappingNode:
		for _, pair := range node.Values {
			if pair.Key.GetToken().Value == key {
				return pair.Key, pair.Value
			}
		}
	case *ast.SequenceNode:
		if i, err := strconv.Atoi(key); err == nil && i < len(node.Values) {
			return node.Values[i], node.Values[i]
		}
	}
	return nil, nil
}
