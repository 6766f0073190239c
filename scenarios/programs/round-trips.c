// Each construct uploads what the one before it downloads, and one queue orders them. No upload may
// read the array early while a download of it is still to land.
//@ flags: -fopenacc
//@ explore: 300
//@ stdout: 3
#include <stdio.h>

int main(void) {
  int values[32] = {0};
  for (int trip = 0; trip < 3; trip++)
#pragma acc parallel loop copy(values) async(1)
    for (int i = 0; i < 32; i++)
      values[i]++;
#pragma acc wait
  printf("%d\n", values[31]);
}
