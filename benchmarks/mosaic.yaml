experiments:
  a: {datasets: [breast]}
