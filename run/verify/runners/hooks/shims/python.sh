
case :${PYTHONPATH:-}: in
  *:"$hooks/python":*) ;;
  *) export PYTHONPATH="$hooks/python${PYTHONPATH:+:$PYTHONPATH}" ;;
esac
exec "$program" "$@"
