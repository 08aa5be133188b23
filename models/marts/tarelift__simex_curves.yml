version: 2

models:
  - name: tarelift__simex_curves
    description: How each quantile moves as the noise is multiplied, and its extrapolation to no noise.
    columns:
      - name: metric
        data_type: varchar
        description: The metric's name.
      - name: quantile
        data_type: double
        description: From 0.01 to 0.99.
      - name: noise_multiple
        data_type: double
        description: "The factor c on every estimate's noise: 1 is the data, and 0 the true effects."
      - name: simulated
        data_type: double
        description: The precision-weighted quantile of the estimates with their noise multiplied by c. NULL below 1.
      - name: fitted
        data_type: double
        description: The fitted curve. At c = 0 it is `effect` in `tarelift__effect_quantiles`.
