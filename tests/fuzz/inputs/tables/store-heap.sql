-- store
SELECT * FROM flamegraph_samples('heap');
