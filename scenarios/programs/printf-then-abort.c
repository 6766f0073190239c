// What a kernel prints is out by the time that the host has waited for it.
//@ flags: -fopenacc
//@ stdout: last words: 1
//@ status: 134
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
#pragma acc serial
  printf("last words: %d\n", argc);
  abort();
}
