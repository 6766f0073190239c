// A template with a lambda, reduced over teams, threads and lanes.
//@ flags: -fopenmp
//@ stdout: 333833500 500500
//@ explore: 10
#include <cmath>
#include <iostream>
#include <numeric>
#include <vector>

template <class T, class F> long sum_of(const std::vector<T> &values, F term) {
  const T *data = values.data();
  long size = values.size(), sum = 0;
#pragma omp target teams distribute parallel for simd map(to : data[0 : size]) reduction(+ : sum)
  for (long i = 0; i < size; i++)
    sum += term(data[i]);
  return sum;
}

int main() {
  std::vector<int> values(1000);
  std::iota(values.begin(), values.end(), 1);
  std::cout << sum_of(values, [](long x) { return x * x; }) << ' '
            << sum_of(values, [](double x) { return std::lround(std::hypot(0.6 * x, 0.8 * x)); }) << '\n';
}
