name: shop
profile: shop

flags:
  send_anonymous_usage_stats: false

vars:
  tarelift_experiments: "{{ ref('shop', 'experiment_results') }}"
  tarelift_placebos: "{{ ref('shop', 'aa_results') }}"
  tarelift_publish_dir: published
