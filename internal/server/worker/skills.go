package worker

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/anthropics/anthropic-sdk-go"

	"github.com/paddock/paddock/internal/server/skills"
)

const (
	// mostArchive leaves room for a zip archive's own records.
	mostArchive = skills.MostBytes + 2<<20
	mostSkills  = 100
	skillsTime  = 5 * time.Minute
)

// addSkills tells the model of those that it has to do without.
func (s *session) addSkills(ctx context.Context, all []anthropic.BetaManagedAgentsSessionAgentSkillUnion, dir string) {
	ctx, cancel := context.WithTimeout(ctx, skillsTime)
	defer cancel()
	if len(all) > mostSkills {
		s.box.Tell(fmt.Sprintf("only the first %d skills are here", mostSkills))
	}
	for _, skill := range all[:min(len(all), mostSkills)] {
		if err := s.addSkill(ctx, skill.SkillID, skill.Version, filepath.Join(dir, "skill.zip")); err != nil {
			s.log.Warn("a skill is left out", "skill", skill.SkillID, "error", err)
			s.box.Tell(fmt.Sprintf("the skill %.100s is missing, because the worker could not fetch it; its log has the cause", skill.SkillID))
		}
	}
}

// addSkill checks an archive as the server checks an upload: its size, its paths and its name.
func (s *session) addSkill(ctx context.Context, id, version, scratch string) error {
	versions := s.client.Beta.Skills.Versions
	found, err := versions.Get(ctx, version, anthropic.BetaSkillVersionGetParams{SkillID: id}, s.lease.auth) // which resolves "latest"
	if err != nil || found == nil {
		return errors.Join(errors.New("its version cannot be read"), err)
	}
	response, err := versions.Download(ctx, found.ID, anthropic.BetaSkillVersionDownloadParams{SkillID: id}, s.lease.auth)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	archive, err := io.ReadAll(io.LimitReader(response.Body, mostArchive+1))
	if err != nil {
		return err
	} else if len(archive) > mostArchive {
		return fmt.Errorf("its archive has more than %d bytes", mostArchive)
	}
	packed, err := os.Create(scratch)
	if err != nil {
		return err
	}
	defer os.Remove(scratch) //nolint:errcheck // the next one replaces it
	about, err := skills.Pack(packed, bytes.NewReader(archive), int64(len(archive)))
	if err := errors.Join(err, packed.Close()); err != nil {
		return err
	}
	return s.box.AddSkill(about.Name, scratch)
}
