# Builds the env against an installed Sojourn. Copy this folder first.
CFLAGS ?= -O2 -Wall

admission.so: admission.c
	$(CC) $(CFLAGS) -shared -fPIC $$(pkg-config --cflags sojourn) -o $@ $< -lm
