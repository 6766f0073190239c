/* The assignment step: each point's nearest centre. Points are stored one dimension after another. */
KERNEL kmeans(GLOBAL uint *out, GLOBAL const float *points, GLOBAL const float *centres, int n,
              int dimensions, int clusters) {
  int i = GLOBAL_X, nearest = 0;
  float least = 1e30f;
  for (int c = 0; c < clusters; c++) {
    float distance = 0.0f;
    for (int d = 0; d < dimensions; d++) {
      float difference = points[d * n + i] - centres[c * dimensions + d];
      distance += difference * difference;
    }
    if (distance < least) {
      least = distance;
      nearest = c;
    }
  }
  out[i] = nearest;
}
