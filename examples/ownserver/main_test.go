package main

import (
	"testing"

	"github.com/rollcall/rollcall/internal/drill/program"
)

func TestOwnServer(t *testing.T) { program.CheckGreeter(t, ".", "hello from net/http") }
