/* Each body is x, y, z and mass. */
KERNEL nbody(GLOBAL double *out, GLOBAL const double *bodies, int n) {
  int i = GLOBAL_X;
  double x = bodies[4 * i], y = bodies[4 * i + 1], z = bodies[4 * i + 2];
  double ax = 0.0, ay = 0.0, az = 0.0;
  for (int j = 0; j < n; j++) {
    double dx = bodies[4 * j] - x, dy = bodies[4 * j + 1] - y, dz = bodies[4 * j + 2] - z;
    double square = dx * dx + dy * dy + dz * dz + 0.01;
    double pull = bodies[4 * j + 3] / (square * sqrt(square));
    ax += dx * pull;
    ay += dy * pull;
    az += dz * pull;
  }
  out[3 * i] = ax;
  out[3 * i + 1] = ay;
  out[3 * i + 2] = az;
}
