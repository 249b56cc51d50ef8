// Package browsertest tests the live page in headless Chromium. It is a module of
// its own, so that no user of Rollcall inherits the browser's client.
package browsertest
