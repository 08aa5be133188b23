name: shop
profile: shop
seed-paths: [../host/seeds]

flags:
  send_anonymous_usage_stats: false
