#!/bin/sh
# The conformance suite runs this with its server's URL.
set -e
config="$HOME/$MCP_CONFORMANCE_SCENARIO.yaml"
errand mcp add suite "$1" --config "$config"
case "$MCP_CONFORMANCE_SCENARIO" in
tools_call) errand tool suite__add_numbers --args '{"a": 2, "b": 3}' --config "$config" ;;
sse-retry) errand tool suite__test_reconnection --config "$config" ;;
*) errand mcp list-tools suite --config "$config" ;;
esac
