package main

import (
	"testing"

	"github.com/rollcall/rollcall/internal/drill/program"
)

func TestGin(t *testing.T) { program.CheckGreeter(t, ".", "hello from gin") }

func TestEcho(t *testing.T) { program.CheckGreeter(t, "./echo", "hello from echo") }
