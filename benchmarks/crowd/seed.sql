-- Every entrant has an entry on every board. seed.py fills in what stands in braces.
SET LOCAL session_replication_role = replica;  -- no checks of foreign keys, which would double the time
SELECT setseed(0.25);

CREATE TEMPORARY TABLE entrants ON COMMIT DROP AS
WITH added AS (
    INSERT INTO users (name, role) SELECT 'entrant' || n, 'competitor' FROM generate_series(1, {entrants}) n
    RETURNING id
)
SELECT id, random() AS skill FROM added;

INSERT INTO boards (problem_version_id, hardware, method, competition_id, kind)
    SELECT id, {hardware}, {method}, {competition}, 'live' FROM unnest({versions}::bigint[]) id;
INSERT INTO submissions (user_id, problem_id, hardware, mode, bundle_digest, competition_id)
    SELECT entrants.id, problem_id, {hardware}, 'ranked', {bundle}, {competition}
    FROM problem_versions, entrants WHERE problem_versions.id = ANY({versions}::bigint[]);

-- No reader of a board follows an entry to its evaluation, so all share one. That saves most of the time.
WITH job AS (
    INSERT INTO jobs (submission_id, problem_version_id, hardware, status, attempt, failures, user_id)
    SELECT id, ({versions}::bigint[])[1], hardware, 'done', 0, 0, user_id FROM submissions
    WHERE competition_id = {competition} ORDER BY problem_id, id LIMIT 1
    RETURNING id
), evaluation AS (
    INSERT INTO evaluations (job_id, verdict, method, report)
    SELECT id, 'passed', {method}, json_build_object('verdict', 'passed', 'message', 'Seeded.') FROM job
    RETURNING id
)
INSERT INTO board_entries (board_id, user_id, score, submission_id, evaluation_id, languages, cases)
    SELECT boards.id, user_id, 5e-5 * (1 + 5 * skill + 5 * random()), submissions.id, evaluation.id,
           ARRAY['triton'], ARRAY[]::float[]
    FROM submissions
    JOIN entrants ON entrants.id = user_id
    JOIN problem_versions USING (problem_id)
    JOIN boards ON problem_version_id = problem_versions.id
    CROSS JOIN evaluation
    WHERE submissions.competition_id = {competition};

ANALYZE users, submissions, boards, board_entries;
SET LOCAL session_replication_role = origin;
