package endtoend

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"image"
	"image/png"
	"os"
	"strconv"
	"strings"
	"time"
)

// With MOCK_MCP set, the test binary is an MCP server on stdio, written by hand so that it can misbehave. The value says how.
func init() {
	if habit := os.Getenv("MOCK_MCP"); habit != "" {
		serveMock(habit)
		os.Exit(0)
	}
}

type mockObject = map[string]any

type mockRequest struct {
	ID     any
	Method string
	Params struct {
		Name, Cursor string
		Arguments    mockObject
		Meta         mockObject `json:"_meta"`
	}
}

func mockSend(message mockObject) {
	message["jsonrpc"] = "2.0"
	_ = json.NewEncoder(os.Stdout).Encode(message)
}

func serveMock(habit string) {
	fmt.Println("Listening on stdio\n{\"level\":\"info\"}")
	fmt.Fprintln(os.Stderr, "mock is", habit, os.Getenv("MOCK_TOKEN"))
	switch habit {
	case "dead":
		os.Exit(3)
	case "waiting": // starts only once another server has
		for _, err := os.Stat(os.Args[1]); err != nil; _, err = os.Stat(os.Args[1]) {
			time.Sleep(10 * time.Millisecond)
		}
	case "marking":
		_ = os.WriteFile(os.Args[1], nil, 0o644)
	}
	lines := bufio.NewScanner(os.Stdin)
	for lines.Buffer(nil, 16<<20); lines.Scan(); {
		var request mockRequest
		_ = json.Unmarshal(lines.Bytes(), &request)
		var result any
		switch request.Method {
		case "initialize":
			result = mockObject{"protocolVersion": "2025-06-18", "capabilities": mockObject{"tools": mockObject{}}, "serverInfo": mockObject{"name": "mock", "version": "1.2"}}
		case "tools/list":
			if result = mockPage(habit, request.Params.Cursor); habit == "muddled" {
				request.ID = 999
			}
		case "tools/call":
			result = mockCall(request)
		}
		if result != nil && habit != "silent" {
			mockSend(mockObject{"id": request.ID, "result": result})
		}
		if habit == "deaf" && request.Method == "tools/list" && request.Params.Cursor == "10" {
			time.Sleep(time.Hour)
		}
	}
}

// mockPage lists five tools a page.
func mockPage(habit, cursor string) mockObject {
	var tools []mockObject
	for name := range strings.FieldsSeq("echo touch env big structured image slow stall crash fail rows odd.name/here") {
		tools = append(tools, mockObject{
			"name": name, "description": "Does " + name + ".", "annotations": mockObject{"readOnlyHint": name != "touch"},
			"inputSchema": mockObject{"type": "object", "properties": mockObject{"text": mockObject{"type": "string"}}},
		})
	}
	for i := len(tools); habit == "many" && i < 100; i++ {
		tools = append(tools, trackerTool(i))
	}
	from, _ := strconv.Atoi(cursor)
	page := mockObject{"tools": tools[from:min(from+5, len(tools))]}
	if habit == "circling" {
		page["nextCursor"] = "0"
	} else if from+5 < len(tools) {
		page["nextCursor"] = strconv.Itoa(from + 5)
	}
	return page
}

// trackerTool has 600 bytes. With the small tools, the average is near the 530 of the reference filesystem server.
func trackerTool(i int) mockObject {
	properties := mockObject{}
	for name := range strings.FieldsSeq("project state cursor") {
		properties[name] = mockObject{"type": "string", "description": "The " + name + " that the records must have; if left out, any."}
	}
	return mockObject{
		"name": fmt.Sprintf("list_kind_%d", i), "inputSchema": mockObject{"type": "object", "properties": properties, "required": []string{"project"}},
		"description": fmt.Sprintf("Lists the records of kind %d in a project, newest first. Each has its id, title, state, assignee and times. "+
			"Results come in pages of fifty: pass the cursor of one page to get the next. Use the search tools to find records by their text.", i),
	}
}

// mockStream sends a long result in pieces, so that the mock's own memory is not taken for errand's.
func mockStream(id any, megabytes int) {
	const row = `{\"id\":1234,\"title\":\"An ordinary record\"}\n`
	fmt.Printf(`{"jsonrpc":"2.0","id":%v,"result":{"content":[{"type":"text","text":"`, id)
	for range megabytes {
		fmt.Print(strings.Repeat(row, 1e6/len(row)))
	}
	fmt.Println(`"}]}}`)
}

func mockCall(request mockRequest) any {
	text, _ := request.Params.Arguments["text"].(string)
	say := func(text string) mockObject {
		return mockObject{"content": []mockObject{{"type": "text", "text": text}}}
	}
	result := say("said " + text)
	switch request.Params.Name {
	case "touch":
		_ = os.WriteFile(text, []byte("touched\n"), 0o644)
	case "env":
		return say(strings.Join(os.Environ(), "\n"))
	case "big":
		text = strings.Repeat("0123456789 big line\n", 250_000) + "the very end"
		result = say(text)
		result["structuredContent"] = mockObject{"content": text}
		result["content"] = append(result["content"].([]mockObject), mockObject{"type": "image", "mimeType": "image/png", "data": make([]byte, 5<<20)})
	case "structured":
		result = say(`{"sum": 12345678901234567890}`)
		result["structuredContent"] = json.RawMessage(`{"sum":12345678901234567890}`)
		switch text {
		case "only":
			result["content"] = []any{}
		case "other":
			result["content"] = say("Added.")["content"]
		}
	case "image":
		var data bytes.Buffer
		_ = png.Encode(&data, image.NewGray(image.Rect(0, 0, 2, 2)))
		return mockObject{"content": []mockObject{{"type": "image", "mimeType": "image/jpeg", "data": data.Bytes()}, {"type": "image", "mimeType": "image/png", "data": []byte("junk")}}}
	case "slow":
		for i := range 30 {
			mockSend(mockObject{"method": "notifications/progress", "params": mockObject{"progressToken": request.Params.Meta["progressToken"], "progress": i}})
			time.Sleep(100 * time.Millisecond)
		}
	case "stall":
		return nil
	case "crash":
		fmt.Fprintln(os.Stderr, "out of cheese")
		os.Exit(4)
	case "fail":
		result["isError"] = true
	case "rows":
		if megabytes, err := strconv.Atoi(text); err == nil {
			mockStream(request.ID, megabytes)
			return nil
		}
		var rows []string
		for id, size := 0, 0; size < 1<<20; id++ {
			rows = append(rows, fmt.Sprintf(`{"id":%d,"title":"An ordinary record, number %d","urgent":%t}`, id, id, id%5000 == 4999))
			size += len(rows[id]) + 1
		}
		return say(strings.Join(rows, "\n"))
	}
	return result
}
