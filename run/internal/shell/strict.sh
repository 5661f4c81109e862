errand_pipeline() {
  while [ $# -gt 1 ]; do
    case $1 in 0 | 141) shift ;; *) break ;; esac
  done
  return "$1"
}
