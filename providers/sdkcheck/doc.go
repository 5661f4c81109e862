// Package sdkcheck holds one conversation with a scripted model through each vendor's own Go SDK
// and through errand, and compares the JSON that they send. It is a module of its own so that
// errand does not depend on the SDKs. Run it with: go -C providers/sdkcheck test ./...
package sdkcheck
