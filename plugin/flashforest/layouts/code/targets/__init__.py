"""Instruction selection, register allocation and branch relaxation for each instruction set."""
