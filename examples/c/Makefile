# `make run` learns a tree, exports it and scores one row. `make check` runs the self-test.
CFLAGS ?= -std=c99 -O2 -Wall -Wextra
LDLIBS = -lm
DATA ?= ../credit.csv

run: main
	./main

check: credit_self_test
	./credit_self_test

main: main.c credit.c
credit_self_test: credit_self_test.c credit.c
credit_self_test.c: credit.c ;

credit.c: credit.rules
	treerules export $< -o $@ --self-test

credit.rules: $(DATA)
	treerules fit $< --target Status --max-depth 4 -o $@

clean:
	rm -f main credit.rules credit.c credit.h credit_self_test credit_self_test.c

.PHONY: run check clean
