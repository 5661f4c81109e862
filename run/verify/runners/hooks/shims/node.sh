
case ${NODE_OPTIONS:-} in
  *"$hooks/node/hook.cjs"*) ;;
  *) export NODE_OPTIONS="--require \"$hooks/node/hook.cjs\"${NODE_OPTIONS:+ $NODE_OPTIONS}" ;;
esac
# npm is a Node program too, so the hook puts this folder back on the PATH for npm's scripts.
ERRAND_TEST_SHIM=$own exec node "$@"
