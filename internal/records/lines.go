package records

import "bytes"

// mayAwaitLine reports whether r.in is the start of a line in which no record can have ended yet.
func (r *Reader) mayAwaitLine() bool {
	return !r.eof && len(r.in) < maxAwaitedLine && bytes.IndexByte(r.in, '\n') < 0 && !mayJoinObjects(r.in) && !r.mayWrap(r.in)
}

func (r *Reader) mayWrap(line []byte) bool {
	return r.path != nil && mayHaveArray(line, r.path[len(r.path)-1])
}

// takeLines moves leading lines that can only be one record each from r.in to c.
// r.in may lie in c.Data's spare capacity, in which case bytes move only to close the gap of a CR.
func (r *Reader) takeLines(c *Chunk) {
	in := r.in
	count, start, end := 0, 0, 0 // in[start:end] is yet to be added to c.Data
	for len(c.Data)+end-start < r.chunkSize {
		if r.path == nil {
			size, lines := PlainLines(in[end:min(len(in), start+r.chunkSize-len(c.Data))])
			if count, end = count+lines, end+size; lines > 0 {
				continue
			}
		}
		n := bytes.IndexByte(in[end:], '\n')
		if n < len("{}") {
			break
		}
		line := in[end : end+n]
		crlf := line[n-1] == '\r'
		if crlf {
			line = line[:n-1]
		}
		if !isOneRecord(line) || r.mayWrap(line) {
			break
		}
		count++
		end += n + 1
		if crlf {
			c.Data = append(extend(c.Data, in[start:end-2]), '\n')
			start = end
		}
	}
	if count == 0 {
		return
	}
	c.Data = extend(c.Data, in[start:end])
	c.add(count, r.line)
	r.line += int64(count)
	r.indent = 0
	r.consume(end)
}

func isOneRecord(line []byte) bool {
	return line[0] == '{' && line[len(line)-1] == '}' && len(line) <= MaxSize && !mayJoinObjects(line)
}

// Lone returns the record of an input that is plainly just one, which spares its caller a Reader.
// It is not for a dataset with a records path.
func Lone(input []byte) (record []byte, ok bool) {
	record = bytes.TrimSuffix(input, []byte{'\n'})
	return record, len(record) > 0 && bytes.IndexByte(record, '\n') < 0 && isOneRecord(record)
}

// mayJoinObjects reports whether a '{' follows a '}' or a BOM, which in one valid object happens
// only inside a string.
func mayJoinObjects(line []byte) bool {
	for i := 1; i < len(line); i++ {
		n := bytes.IndexByte(line[i:], '{')
		if n < 0 {
			break
		}
		i += n
		before := i - 1
		for before > 0 && isBlank(line[before]) {
			before--
		}
		if line[before] == '}' || line[before] == bom[len(bom)-1] {
			return true
		}
	}
	return false
}

// mayHaveArray reports whether an array in the line, at any depth, may be the value of a key with a name.
func mayHaveArray(line []byte, name string) bool {
	for {
		before, after, found := bytes.Cut(line, []byte{'['})
		if !found {
			return false
		}
		if before, found = bytes.CutSuffix(trimRight(before), []byte{':'}); found {
			key := trimRight(before)
			opens := bytes.LastIndexByte(key[:max(len(key)-1, 0)], '"')
			// Unless a plain key ends just here, it is not this quick to say.
			if opens < 1 || key[len(key)-1] != '"' || key[opens-1] == '\\' || keyIs(key[opens:], name) {
				return true
			}
		}
		line = after
	}
}
