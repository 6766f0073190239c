// The loop steps over its bound. It never repeats a state, so only the step limit ends it.
//@ flags: -fopenacc
//@ options: --max-steps 500
int main(int argc, char **argv) {
  unsigned long odd = argc, sum = 0;
#pragma acc serial copy(sum)
  for (volatile unsigned long i = 0; i != odd; i += 2) sum += i; //~ hang: after 500 steps
  return sum == 0;
}
