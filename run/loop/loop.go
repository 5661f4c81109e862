// Package loop runs a model and its tools within budgets. It knows no flag, database or protocol,
// and reports only through events.
package loop
