-- store
SELECT *, path FROM flamegraph('timed');
