package duckdb

// #include "native.h"
import "C"

import (
	"context"
	"runtime"
	"strings"

	"hyades/internal/base/scratch"
	"hyades/internal/base/sqlerr"
)

// largestFolded is the size of block from which a constant expression is left for execution.
const largestFolded = 4 << 20

// boundPlanning calls plan, in which the engine parses and plans a statement in memory that is outside its pool.
//
// The planner computes constant expressions, and holds each element of a list that results in hundreds
// of bytes. It passes over an expression that fails, so large blocks are refused to it. If it needed
// one for anything else, plan is called again.
func boundPlanning(ctx context.Context, statement string, plan func() error) error {
	cost := planningCost(statement)
	account := scratch.OpenLarge(ctx, "planning the statement")
	defer account.Release()
	if err := account.Charge(cost); err != nil {
		return err
	}
	refused, err := withSmallBlocks(largestFolded+cost, plan)
	if refused && sqlerr.Is(err, sqlerr.OutOfMemory) {
		return plan()
	}
	return err
}

func withSmallBlocks(limit int, work func() error) (refused bool, err error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	C.hyadesRefuseBlocks(C.uint64_t(limit))
	defer func() { refused = bool(C.hyadesAllowBlocks()) }()
	return false, work()
}

// planningCost estimates a statement's memory from its length and the number of its expressions.
func planningCost(statement string) int {
	const byteCost, expressionCost = 4, 2 << 10
	cost, quoted := byteCost*len(statement), false
	for piece := range strings.SplitSeq(statement, "'") {
		if !quoted {
			cost += expressionCost * (strings.Count(piece, ",") + strings.Count(piece, "("))
		}
		quoted = !quoted
	}
	return cost
}
