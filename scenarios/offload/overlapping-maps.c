//@ flags: -fopenmp
//@ options: --runtime builtin
//@ status: 1
//@ stderr: ,+40] not mapped as a whole
int values[20];

int main(void) {
#pragma omp target data map(values[0 : 10])
#pragma omp target map(values[5 : 10])
  values[5] = 1;
}
