// A small variable that outlives its data region does not keep that region's large array on the
// device.
//@ flags: -fopenacc
//@ options: --runtime builtin --gpu memory=64M
#include <assert.h>
#include <openacc.h>

char large[16 << 20];
int small[8];

int main(void) {
  for (int i = 0; i < 8; i++) {
#pragma acc data create(large, small[i:1])
    {
#pragma acc enter data create(small[i:1])
    }
  }
  assert(acc_is_present(&small[7], sizeof(int)) && !acc_is_present(large, 1));
}
