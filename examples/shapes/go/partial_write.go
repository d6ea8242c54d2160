// Bug: register_student uses no transaction. Give it an unknown course: it fails, yet list_students shows the student.

package main

import "errors"

func init() { shapes["partial-write"] = partialWrite }

func partialWrite() {
	const db = "school.db"
	must(sqlite(db, `BEGIN;
		CREATE TABLE IF NOT EXISTS courses(code TEXT PRIMARY KEY, title TEXT);
		CREATE TABLE IF NOT EXISTS students(id INTEGER PRIMARY KEY, name TEXT);
		CREATE TABLE IF NOT EXISTS places(student REFERENCES students, course REFERENCES courses, UNIQUE(student, course));
		INSERT OR IGNORE INTO courses VALUES ('POT1', 'Pottery'), ('ITA2', 'Italian'), ('WLD1', 'Welding');
		COMMIT;`))
	s := newSerialServer("evening-school")
	s.tool("list_courses", "List the courses on offer.", object(obj{}), func(obj) (any, error) {
		return sqlite(db, "SELECT code, title FROM courses ORDER BY code;")
	})
	s.tool("list_students", "List the 50 newest students.", object(obj{}), func(obj) (any, error) {
		return sqlite(db, `SELECT id, name, (SELECT coalesce(group_concat(course), '') FROM places WHERE student = id) AS courses
			FROM students ORDER BY id DESC LIMIT 50;`)
	})
	form := object(obj{"name": text("Full name", 100), "courses": array(text("Course code", 40), 5)})
	s.tool("register_student", "Register a new student for one or more courses.", form, func(a obj) (any, error) {
		script := "INSERT INTO students(name) VALUES (" + literal(a.str("name")) + ") RETURNING id, name;\n"
		for _, code := range a.strs("courses") {
			script += "INSERT OR IGNORE INTO places SELECT max(id), " + literal(code) + " FROM students;\n"
		}
		if mended {
			script = "BEGIN IMMEDIATE;\n" + script + "COMMIT;\n"
		}
		rows, err := sqlite(db, "PRAGMA foreign_keys = ON;\n"+script)
		if err != nil {
			return nil, errors.New("registration failed: check the course codes")
		}
		return rows[0], nil
	})
	s.serveStdio()
}
