FUNCTION float normal_cdf(float d) {
  float k = 1.0f / (1.0f + 0.2316419f * fabs(d));
  float series =
      k * (0.31938153f + k * (-0.35656378f + k * (1.7814779f + k * (-1.821256f + k * 1.3302744f))));
  float tail = 0.39894228f * exp(-0.5f * d * d) * series;
  return d > 0.0f ? 1.0f - tail : tail;
}

KERNEL black_scholes(GLOBAL float *out, GLOBAL const float *prices, GLOBAL const float *strikes,
                     GLOBAL const float *years) {
  const float rate = 0.02f, volatility = 0.3f;
  int i = GLOBAL_X;
  float price = 1.0f + prices[i], strike = 1.0f + strikes[i], time = 0.25f + years[i];
  float spread = volatility * sqrt(time);
  float d = (log(price / strike) + (rate + 0.5f * volatility * volatility) * time) / spread;
  out[i] = price * normal_cdf(d) - strike * exp(-rate * time) * normal_cdf(d - spread);
}
