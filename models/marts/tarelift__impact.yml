version: 2

models:
  - name: tarelift__impact
    description: What launches claimed and what they likely delivered, by metric, team and period.
    columns:
      - name: metric
        data_type: varchar
        description: The metric's name.
      - name: team
        data_type: varchar
        description: The team; `all` in totals, and `unknown` where a row names none.
      - name: period
        data_type: varchar
        description: The period given, or else a quarter such as `2026-Q3`; `all` in totals, and `unknown` without either.
      - name: status
        data_type: varchar
        description: "`ok`, or why the total is hypothetical or missing."
      - name: n_launches
        data_type: bigint
        description: The number of launches.
      - name: claimed_total
        data_type: double
        description: The sum of the launches' raw estimates.
      - name: shrunk_total
        data_type: double
        description: The sum of the launches' shrunk means.
      - name: shrunk_total_lower
        data_type: double
        description: Lower end of the equal-tailed interval for the true total.
      - name: shrunk_total_upper
        data_type: double
        description: Upper end of the equal-tailed interval for the true total.
      - name: company_total
        data_type: double
        description: The change in the company-wide metric, with effects weighted by `reach` and lifts compounded.
      - name: company_total_lower
        data_type: double
        description: Lower end of the equal-tailed interval for that change.
      - name: company_total_upper
        data_type: double
        description: Upper end of the equal-tailed interval for that change.
      - name: value_total
        data_type: double
        description: The money that this change is worth. NULL without a `unit_value`.
      - name: value_total_lower
        data_type: double
        description: Lower end of the equal-tailed interval for that money.
      - name: value_total_upper
        data_type: double
        description: Upper end of the equal-tailed interval for that money.
