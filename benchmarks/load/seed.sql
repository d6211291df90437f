-- The rows of a site that has run for a month. seed.py fills in what stands in braces.
SET LOCAL session_replication_role = replica;  -- no checks of foreign keys, which would double the time
SET LOCAL work_mem = '256MB';
SELECT setseed(0.5);

INSERT INTO users (id, name, role) SELECT id, 'user' || id, 'competitor' FROM generate_series(1, {users}) id;
INSERT INTO api_tokens (user_id, label, token_hash)
    SELECT id, 'Load', sha256(({token_prefix} || id)::bytea) FROM users;
INSERT INTO browser_sessions (user_id, token_hash, expires_at)
    SELECT id, sha256(({token_prefix} || id)::bytea), now() + interval '1 year' FROM users;

-- In the second competition, a fifth of the users are in pairs.
INSERT INTO teams (id, competition_id, name, code)
    SELECT id, {team_cup}, 'Team ' || id, md5(id::text) FROM generate_series(1, {users} / 10) id;
INSERT INTO team_members (competition_id, user_id, team_id)
    SELECT competition_id, 2 * id - one, id FROM teams, generate_series(0, 1) one;

-- Users take turns. Each one's first upload ranks on the main board, and a third of the rest go there too.
-- A fifth repeat the code before. Times fall as the month goes on, so records keep being set.
CREATE TEMPORARY TABLE uploads ON COMMIT DROP AS
WITH drawn AS (
    SELECT id, (id - 1) % {users} + 1 AS user_id, (id - 1) / {users} AS turn,
           now() - interval '1 day' - interval '30 days' * (1 - id::float / {submissions}) AS at,
           random() AS place, random() AS kind, random() AS fate, random() AS luck, random() AS repeat
    FROM generate_series(1, {submissions}) id
), placed AS (
    SELECT *,
           CASE WHEN turn = 0 OR place < 1 / 3. THEN 1
                ELSE 2 + floor((place - 1 / 3.) * 1.5 * (cardinality({versions}::bigint[]) - 1))::int END AS problem,
           CASE WHEN turn = 0 OR kind < 0.5 THEN 'ranked' WHEN kind < 0.75 THEN 'benchmark' ELSE 'test' END AS mode,
           CASE WHEN turn = 0 OR fate < 0.8 THEN 'passed' WHEN fate < 0.92 THEN 'wrong_answer'
                WHEN fate < 0.9998 THEN 'runtime_error' WHEN fate < 0.9999 THEN 'suspect'
                ELSE 'system_error' END AS verdict
    FROM drawn
)
SELECT id, user_id, at, mode, verdict, problem, ({versions}::bigint[])[problem] AS version,
       encode(sha256(concat_ws(' ', user_id, problem, turn - (repeat < 0.2)::int)::bytea), 'hex') AS digest,
       CASE WHEN verdict = 'passed' AND mode <> 'test'
            THEN 5e-5 * (1 + user_id * 7919 % 1000 / 100.) * (1 + luck) * (2 - id::float / {submissions}) END AS score,
       (ARRAY['cuda', 'triton', 'cuda', 'pytorch', 'cute', 'triton', 'mojo'])[user_id % 7 + 1] AS language
FROM placed;

INSERT INTO bundles SELECT DISTINCT digest FROM uploads ORDER BY 1;
INSERT INTO bundle_files (bundle_digest, path, content)
    SELECT digest, 'submission.py', (E'def custom_kernel(data):\n    return "' || left(digest, 8) || E'"\n')::bytea
    FROM (SELECT DISTINCT digest FROM uploads ORDER BY 1) AS digests;

INSERT INTO submissions (id, user_id, problem_id, hardware, mode, bundle_digest, created_at, competition_id, fingerprint)
    SELECT uploads.id, user_id, problems.id, {hardware}, mode, uploads.digest, at, competition_id,
           CASE WHEN mode = 'ranked' THEN uploads.digest END
    FROM uploads
    JOIN problem_versions ON problem_versions.id = version
    JOIN problems ON problems.id = problem_id
    LEFT JOIN competition_problems USING (slug)
    ORDER BY uploads.id;
INSERT INTO jobs (id, submission_id, problem_version_id, hardware, status, attempt, failures, created_at, user_id)
    SELECT id, id, version, {hardware}, 'done', 1, 0, at, user_id FROM uploads ORDER BY id;
INSERT INTO job_attempts (job_id, number, worker_id, started_at, ended_at, outcome)
    SELECT id, 1, id % {workers} + 1, at, at + interval '2.7 s', 'judged' FROM uploads ORDER BY id;
INSERT INTO evaluations (id, job_id, verdict, score, method, created_at, report)
    SELECT id, id, verdict, score, {method}, at + interval '2.7 s', json_build_object(
        'verdict', verdict, 'message', 'Seeded.', 'score', score, 'languages', ARRAY[language],
        'environment', json_build_object('hardware', {hardware}, 'method', {method}))
    FROM uploads ORDER BY id;
INSERT INTO board_results
        (evaluation_id, submission_id, problem_version_id, method, score, low, high, entered_at, languages, cases)
    SELECT id, id, version, {method}, score, score * 0.999, score * 1.001, at + interval '2.7 s', ARRAY[language],
           array_fill(score, ARRAY[({cases}::int[])[problem]])
    FROM uploads WHERE mode = 'ranked' AND verdict = 'passed' ORDER BY id;

SELECT setval(pg_get_serial_sequence(name, 'id'), last)
FROM (VALUES ('users', {users}), ('teams', {users}), ('submissions', {submissions}), ('jobs', {submissions}),
             ('evaluations', {submissions})) AS sequences(name, last);
