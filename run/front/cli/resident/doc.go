// Package resident keeps the parts of the binary that a run does not use out of its resident size.
// Those pages are shared and stay in the kernel's cache, so this changes what a process is charged
// with by a monitor or a limit, and not what the machine has free.
package resident
