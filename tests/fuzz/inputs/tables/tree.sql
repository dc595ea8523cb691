-- tree
SELECT * FROM tree;
